"""Calls one hook of a build backend (PEP 517), and writes its answer to a file as JSON."""

import functools
import importlib
import json
import os
import sys

answer, hook, wheels, backend_name, *backend_path = sys.argv[1:]
sys.path[:0] = [os.path.abspath(folder) for folder in backend_path]
module, _, attributes = backend_name.partition(":")
names = filter(None, attributes.split("."))
backend = functools.reduce(getattr, names, importlib.import_module(module))
result = backend.build_wheel(wheels) if hook == "build_wheel" else getattr(backend, hook, list)()
with open(answer, "w") as file:
    json.dump(result, file)
