"""The results folder: plain files that merge by copying. docs/store.md gives the layout."""

from usra_bench.store.files import DamagedFile
from usra_bench.store.results import Store
from usra_bench.store.run_folder import RunFolder, best_frames

__all__ = ["DamagedFile", "RunFolder", "Store", "best_frames"]
