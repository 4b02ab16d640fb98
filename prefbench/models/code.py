"""The code that a result rests on, known by its content. None of it is imported to find that."""

import ast
import hashlib
import itertools
import site
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).parents[1]
_STARTED = time.time()
# These layers only arrange and show results.
_DOWNSTREAM = ("analysis", "api", "cli", "papers", "render")


@cache
def package_digest(leaving_out: tuple[str, ...] = _DOWNSTREAM) -> str:
    """By default, of every module that reading, splitting, fitting or scoring may use."""
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(_PACKAGE).as_posix() for path in _PACKAGE.rglob("*.py")):
        if name.partition("/")[0] not in leaving_out:
            # A checkout on Windows is the same code.
            digest.update(name.encode() + (_PACKAGE / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:32]


def local_imports(source: str | bytes, folder: Path | None = None) -> dict[str, Path]:
    """The user's own modules that `source` imports, directly or through each other.

    `folder` is searched first, as a script's is. Installed libraries are left out, unless
    `folder` is None: `source` then names an installed plug-in, whose own package counts.
    """
    found: dict[str, Path] = {}
    waiting = list(_imported_names(source, ""))
    own = {name.partition(".")[0] for name in waiting if folder is None}
    while waiting:
        for name, spec in _specs(waiting.pop(), folder, own):
            if name not in found and spec.has_location and spec.origin:
                path = found[name] = Path(spec.origin)
                if path.suffix == ".py":
                    is_package = spec.submodule_search_locations is not None
                    package = name if is_package else name.rpartition(".")[0]
                    waiting += _imported_names(path.read_bytes(), package)
    return found


def _imported_names(source: str | bytes, package: str) -> Iterator[str]:
    # Loading the module reports a syntax error, with its line.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                above = package.rsplit(".", node.level - 1)[0] if node.level else None
                for alias in node.names:
                    yield ".".join(filter(None, [above, node.module, alias.name]))


def _specs(dotted: str, folder: Path | None, own: set[str]) -> Iterator[tuple[str, ModuleSpec]]:
    """Each package along a dotted name, then its module, as far as they are the user's."""
    name, *rest = dotted.split(".")
    if name in (*sys.stdlib_module_names, "prefbench", "__main__", "*"):
        return
    spec = folder and PathFinder.find_spec(name, [str(folder)])
    if not (spec and spec.origin):
        # A bare folder counts only where nothing else has its name.
        with suppress(ValueError):
            spec = find_spec(name) or spec
    libraries = (*site.getsitepackages(), site.getusersitepackages())
    is_own = name in own
    while spec and (is_own or not (spec.origin or "").startswith(libraries)):
        yield name, spec
        if not rest or spec.submodule_search_locations is None:
            return
        name += f".{rest[0]}"
        spec = PathFinder.find_spec(rest.pop(0), list(spec.submodule_search_locations))


def _forget(modules: dict[str, Path]) -> None:
    """Make Python read these modules again, and the packages that would hand out the old ones."""
    for name, file in modules.items():
        if file.suffix == ".py":
            for package in itertools.accumulate(name.split("."), "{}.{}".format):
                sys.modules.pop(package, None)
            # Bytecode is trusted by size and whole seconds, so it can outlive a quick edit.
            with suppress(OSError):
                Path(cache_from_source(str(file))).unlink()


def run_file(name: str, path: Path, source: str) -> ModuleType:
    """A user's file as the module `name`, with the modules that it imports as they are now."""
    if name in sys.modules:
        return sys.modules[name]
    invalidate_caches()
    imports = local_imports(source, path.parent)
    beside = {key: file for key, file in imports.items() if file.is_relative_to(path.parent)}
    elsewhere = {key: file for key, file in imports.items() if key not in beside}
    is_edited = any(file.stat().st_mtime > _STARTED for file in elsewhere.values())
    _forget(imports if is_edited else beside)
    module = sys.modules[name] = ModuleType(name)
    module.__file__, folders = str(path), [str(path.parent)] * bool(imports)
    sys.path[:0] = folders
    try:
        exec(compile(source, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        # Last, so that it serves imports inside functions and hides no library.
        sys.path[:] = [entry for entry in sys.path if entry not in folders] + folders
    return module
