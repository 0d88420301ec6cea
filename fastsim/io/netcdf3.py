"""Classic NetCDF files, read whole by SciPy. NetCDF-4 is HDF5."""

from pathlib import Path

from scipy.io import netcdf_file

from . import damage
from .contents import Contents, DataSet


def contents(path: Path) -> Contents:
    held = Contents()
    with (
        damage.reported("NetCDF"),
        path.open("rb") as file,
        netcdf_file(file, mmap=False) as source,
    ):
        held.note("", source._attributes)
        for name, variable in source.variables.items():
            data, dimensions = variable.data, variable.dimensions
            if variable.typecode() == "c" and data.ndim > 1:  # text has an axis for its letters
                data, dimensions = data.view(f"S{data.shape[-1]}")[..., 0], dimensions[:-1]
            held.add(DataSet(name, data, variable._attributes, dimensions))
    return held
