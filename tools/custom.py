"""Importing the home's custom_tools/ as a package, so that its files can import each other."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

PACKAGE = "custom_tools"


class ShortNames(MetaPathFinder, Loader):
    """Makes `import helper` give `custom_tools.helper`, unless something else has that name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.given: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is None:
            is_ours = PathFinder.find_spec(name, [str(self.folder)]) and not self._is_taken(name)
        else:
            is_ours = name.partition(".")[0] in self.given and PathFinder.find_spec(name, path)
        return ModuleSpec(name, self) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        # One module under both names, so that its code runs once.
        sys.modules[module.__name__] = importlib.import_module(f"{PACKAGE}.{module.__name__}")
        self.given.add(module.__name__)

    def _is_taken(self, name: str) -> bool:
        others = (finder for finder in sys.meta_path if finder is not self)
        return name in sys.stdlib_module_names or any(f.find_spec(name, None) for f in others)


def open_package(folder: Path) -> None:
    """Make the folder importable, in place of any that was opened before."""
    stale = {name for name in list(sys.modules) if name.partition(".")[0] == PACKAGE}
    for finder in list(sys.meta_path):
        if isinstance(finder, ShortNames):
            sys.meta_path.remove(finder)
            stale |= finder.given
    for name in stale:
        sys.modules.pop(name, None)
    importlib.invalidate_caches()
    spec = ModuleSpec(PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    sys.meta_path.insert(0, ShortNames(folder))


def import_file(path: Path) -> ModuleType:
    """Import one of the folder's files, unless another has imported it already."""
    name = f"{PACKAGE}.{path.stem}"
    if name in sys.modules and sys.modules[name].__file__ == str(path):
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]  # or a file that imports it would get half of it
        raise
    if package := sys.modules.get(PACKAGE):
        setattr(package, path.stem, module)
    return module
