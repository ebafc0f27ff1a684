"""Prints the seconds that Hermes's classifier alone takes over the inputs of `check paths`."""

import importlib
import json
import os
import shutil
import sys
import time

classify = importlib.import_module("agent.file_safety").classify_cross_profile_target
seconds = 0.0
for entry in map(json.loads, sys.stdin):
    if "tree" in entry:
        for name in os.scandir("/home/sim"):
            (os.unlink if name.is_symlink() else shutil.rmtree)(name.path)
        for operation in entry["tree"]:
            if "Dir" in operation:
                os.makedirs(operation["Dir"], exist_ok=True)
            else:
                os.makedirs(os.path.dirname(operation["Link"]["path"]), exist_ok=True)
                os.symlink(operation["Link"]["target"], operation["Link"]["path"])
        continue
    os.environ["HERMES_HOME"] = entry["env"]["HERMES_HOME"] or ""
    os.chdir(entry["cwd"])
    paths = [args["path"] for args in entry["each"]]
    started = time.perf_counter()
    for path in paths:
        classify(path)
    seconds += time.perf_counter() - started
print(seconds)
