"""Plants seeded faults in a copy of Hermes, and counts how many the catalogue notices."""

import argparse
import ast
import os
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import reach
from mutations import Module, Mutation
from plant import Copy

ALL = ""
# Each module, and the names of its functions that count. Two modules hold much else.
MODULES = {
    "hermes_constants": ALL,
    "hermes_cli.profiles": ALL,
    "agent.file_safety": ALL,
    "tools.file_tools": r"^_(check_(sensitive|cross)|is_blocked|expand_tilde|.*read_block)",
    "tools.approval": ALL,
    "agent.shell_hooks": ALL,
    "tools.memory_tool": ALL,
    "tools.threat_patterns": ALL,
    "hermes_cli.env_loader": ALL,
    "hermes_cli.config": r"^(?!_terminal).*(env_value|env_line|env_file|load_env|denylisted_env)",
    "gateway.status": ALL,
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 ci/mutants", description=__doc__)
    parser.add_argument("selection", nargs="*", help="[default: every scenario and property]")
    parser.add_argument("--binary", type=Path, default=Path("target/release/hermes-sim"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=100, help="how many mutants")
    parser.add_argument("--module", action="append", choices=MODULES, help="[default: all]")
    parser.add_argument("--most-runs", type=int, help="give a mutant up after this many runs")
    parser.add_argument("--at-least", type=int, default=0, help="fail if fewer are caught")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--work", type=Path, default=Path("target/mutants"))
    parser.add_argument("--reuse", action="store_true", help="keep the coverage in --work")
    return parser.parse_args()


def site_packages(binary: Path) -> Path:
    ask = "import site; print(site.getsitepackages()[0])"
    printed = subprocess.check_output([binary, "exec", "--", "python", "-c", ask], text=True)
    return Path(printed.strip()).resolve()


def counted(module: Module, name: str) -> list[ast.stmt]:
    return [top for top in module.tree.body if re.search(MODULES[name], getattr(top, "name", ""))]


def print_coverage(statements: dict[str, list[bool]]) -> None:
    every = [is_reached for own in statements.values() for is_reached in own]
    for name, own in [*statements.items(), ("in all", every)]:
        print(
            f"{name:24}{sum(own):5} of {len(own):4} statements reached, {sum(own) / len(own):.0%}"
        )


def main() -> int:
    options = arguments()
    names, site = options.module or list(MODULES), site_packages(options.binary)
    options.work.mkdir(parents=True, exist_ok=True)
    if not options.reuse:
        reach.measure(options.binary, names, options.selection, options.work)
    runs, statements = reach.runs(options.work), reach.statements(options.work, site)

    mutants: list[tuple[Path, Mutation]] = []
    reached: dict[str, list[bool]] = {}
    for name in names:
        path = site / f"{name.replace('.', '/')}.py"
        module = Module(path.read_bytes())
        tops = counted(module, name)
        mutants += [(path, mutation) for top in tops for mutation in module.mutations(top)]
        lines = (line for top in tops for line in range(top.lineno, (top.end_lineno or 0) + 1))
        reached[name] = [statements[path][line] for line in lines if line in statements[path]]
    print_coverage(reached)

    copies: SimpleQueue[Copy] = SimpleQueue()

    def is_caught(mutant: tuple[Path, Mutation]) -> bool:
        path, mutation = mutant
        source, copy = path.read_bytes(), copies.get()
        candidates = reach.reaching(runs, path, set(mutation.statement))
        tried = candidates[: options.most_runs]
        try:
            red = copy.first_red({path: mutation.apply(source)}, tried)
        finally:
            copies.put(copy)
        was = source[mutation.start : mutation.end].decode().split("\n")[0][:70]
        how = f"by {red.arguments[1]}" if red else f"by {len(tried)} of {len(candidates)} runs"
        place = f"{path.relative_to(site)}:{mutation.line}"
        print("caught" if red else "MISSED", f"{how}: {place} {mutation.kind} {was}", flush=True)
        return red is not None

    sample = random.Random(options.seed).sample(mutants, options.count)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        for number in range(options.jobs):
            copies.put(Copy(options.binary, site, Path(scratch, str(number))))
        caught = sum(pool.map(is_caught, sample))
    print(
        f"{caught} of {len(sample)} caught, with seed {options.seed}, from {len(mutants)} mutants"
    )
    return int(caught < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
