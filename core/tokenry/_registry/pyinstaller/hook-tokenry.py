"""Bundles the core, and every plugin that is installed and that `TOKENRY_PLUGINS` allows."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

from tokenry._registry.entry_points import allowed_entry_points

_NOT_AT_RUN_TIME = ("tokenry.testing", "tokenry._registry.pyinstaller", "tokenry._command")

hiddenimports = collect_submodules("tokenry", lambda name: not name.startswith(_NOT_AT_RUN_TIME))
datas = copy_metadata("tokenry") + collect_data_files("tokenry")
for entry_point in allowed_entry_points():
    package = entry_point.value.partition(":")[0].partition(".")[0]
    hiddenimports += collect_submodules(package)
    datas += collect_data_files(package)
    # A plugin is found by its metadata, and checks its engine's version by the engine's.
    datas += copy_metadata(entry_point.distribution, recursive=True)
