# oarlock puts this on PYTHONPATH in a worktree. An editable install names a checkout's
# sources by their absolute path, so without it the worktree's tests would test those.
import importlib.machinery
import importlib.util
import os
import sys

WORKTREE: str
CHECKOUTS: "list[str]"
WORKTREE, *CHECKOUTS = FOLDERS  # oarlock defines it above


def within(folder: str, path: str) -> bool:
    return (path + "/").startswith(folder + "/")


def here(path: str) -> str:
    """Gives the worktree's own version of a source file or folder."""
    real = os.path.realpath(path)
    if within(WORKTREE, real) or "/site-packages/" in real + "/" or within(os.path.realpath(sys.base_prefix) + "/lib", real):
        return path
    for checkout in CHECKOUTS:
        if within(checkout, real) and "/.git/" not in real:
            return WORKTREE + real[len(checkout):]
    return path


class Redirect:
    """Corrects the finders that editable installs add, which ignore sys.path."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> object:
        for finder in [f for f in sys.meta_path if f is not Redirect and hasattr(f, "find_spec")]:
            spec = finder.find_spec(name, path, target)
            if spec is None:
                continue
            if not spec.has_location or here(spec.origin) == spec.origin:
                return spec
            if not os.path.exists(here(spec.origin)):
                raise ModuleNotFoundError(f"No module named {name!r} in this worktree, though {spec.origin} has one", name=name)
            return importlib.util.spec_from_file_location(name, here(spec.origin))
        return None


arguments = getattr(sys, "orig_argv", [])
installs_editable = "install" in arguments and any(a.startswith(("-e", "--editable")) for a in arguments)
if installs_editable and not within(WORKTREE, sys.prefix) and any(within(c, os.path.realpath(sys.prefix)) for c in CHECKOUTS):
    sys.stderr.write(f"oarlock: this would point {sys.prefix} at a worktree; make one here: python -m venv .venv && .venv/bin/pip install -e .\n")
    os._exit(1)

own_folder = os.path.dirname(__file__)
sys.path[:] = [entry and here(entry) for entry in sys.path if entry != own_folder]
if any(not getattr(f, "__module__", "").startswith(("_frozen_importlib", "_distutils_hack", "_virtualenv")) for f in sys.meta_path):
    sys.meta_path.insert(0, Redirect)

# This file hides any other of its name.
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if hidden is not None:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
