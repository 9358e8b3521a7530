"""A results folder: its format version, its suites' manifests and its runs."""

from pathlib import Path
from urllib.parse import unquote

from pydantic import BaseModel

from usra_bench.errors import InputError
from usra_bench.store.files import file_name, read, write
from usra_bench.store.records import Manifest
from usra_bench.store.run_folder import RunFolder

FORMAT = 1


class Format(BaseModel):
    format: int


class Store:
    """Opening one writes nothing, and the folder need not exist."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser().absolute()
        if any(folder.is_file() for folder in (self.path, *self.path.parents)):
            raise InputError(f"{path} cannot be a results folder: a file is in its way")
        marker = read(self.path / "format.json", Format)
        if marker and marker.format > FORMAT:
            raise InputError(
                f"{path} has format {marker.format}, and this release of usra-bench reads up to {FORMAT}. "
                "Upgrade usra-bench, or choose another folder with --out."
            )

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.path / "runs" / file_name(run_id))

    def write_manifest(self, manifest: Manifest) -> None:
        try:
            write(self.path / "format.json", Format(format=FORMAT))
            write(self._manifest_path(manifest.name), manifest)
        except OSError as error:
            raise InputError(
                f"cannot write to {self.path}: {error.strerror}. Choose another folder with --out."
            ) from error

    def manifest(self, suite_name: str) -> Manifest:
        """What the last `run` of this suite asked for."""
        manifest = read(self._manifest_path(suite_name), Manifest)
        if manifest is None:
            others = ", ".join(self.suite_names())
            raise InputError(
                f"{self.path} has no results for the suite {suite_name!r}"
                + (f", only for: {others}" if others else "")
                + ". Run it first, or name the results folder with --out."
            )
        return manifest

    def suite_names(self) -> list[str]:
        return sorted(unquote(path.stem) for path in self.path.glob("suites/[!.]*.json"))

    def _manifest_path(self, suite_name: str) -> Path:
        return self.path / "suites" / f"{file_name(suite_name)}.json"
