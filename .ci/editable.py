"""Build hook: an editable install links the root's source folders into `.editable/statewise/`."""

import shutil
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LinkSources(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        package = Path(self.root, ".editable", "statewise")
        shutil.rmtree(package, ignore_errors=True)
        package.mkdir(parents=True)
        for entry in self.build_config.target_config["only-include"]:
            (package / entry).symlink_to(Path("..", "..", entry))
