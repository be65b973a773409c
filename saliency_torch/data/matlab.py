"""Reading MATLAB's `.mat` files."""

import zlib
from pathlib import Path
from typing import Any


def read_matlab(path: Path) -> dict[str, Any]:
    """A file's variables by name. Sides of length 1 are dropped, and a struct's fields are attributes."""
    import scipy.io

    try:
        variables = scipy.io.loadmat(path, squeeze_me=True, struct_as_record=False)
    except NotImplementedError as error:
        raise ValueError(f"{path} is in MATLAB's format 7.3. Save it again with save(..., '-v7').") from error
    except (scipy.io.matlab.MatReadError, zlib.error, OSError, ValueError, TypeError, IndexError) as error:
        raise ValueError(f"{path} is damaged, or is not a MATLAB file. Save it again with save(..., '-v7').") from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}
