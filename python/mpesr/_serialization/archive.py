"""`save` and `load`: an uncompressed zip archive of one JSON document and `.npy` members."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from mpesr._serialization.atomic import replace_atomically
from mpesr._serialization.decoding import Decoder
from mpesr._serialization.encoding import Encoder
from mpesr._serialization.format1.decoding import Format1Decoder
from mpesr._serialization.state import FORMAT_VERSION, NewerFormatError, check_version

DOCUMENT_NAME = "model.json"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file, which replaces an existing one atomically.

    Parameters
    ----------
    model : object
        An estimator, tree, frontier or Bayes model of mpesr, or a Pipeline of its estimators.
    path : str or path-like

    Raises
    ------
    TypeError
        If a parameter holds an object other than plain data or a scikit-learn splitter.
    OSError
        If `path` cannot be written, or is a read-only file.

    See Also
    --------
    load : Read the file.

    Examples
    --------
    >>> mpesr.save(mpesr.Frontier([1, 2], [0.5, 0.25]), "frontier.mpesr")
    >>> mpesr.load("frontier.mpesr").risk
    array([0.5 , 0.25])
    """
    encoder = Encoder(model)
    document = {"format": FORMAT_VERSION, "objects": encoder.objects}
    with replace_atomically(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo has a fixed timestamp, so equal models give equal files.
        archive.writestr(
            zipfile.ZipInfo(DOCUMENT_NAME), json.dumps(document, separators=(",", ":"))
        )
        for dtype, (name, arrays) in encoder.members.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                shape = (sum(map(len, arrays)),)
                header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(member, header)
                # write_array would copy the data twice for a stream that is not a real file.
                for array in arrays:
                    member.write(array.view(np.uint8).data)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file that `save` wrote, in this or an earlier release. No code in it is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    model : object

    Raises
    ------
    ValueError
        If the file is damaged, or has the format of a later release.

    See Also
    --------
    save : Write the file.
    """
    with Path(path).open("rb") as file:
        try:
            return _read_archive(zipfile.ZipFile(file), os.fstat(file.fileno()).st_size)
        except NewerFormatError:
            raise
        except Exception as error:
            # Damage can raise nearly any exception, in the archive, the JSON or the checks.
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(
                f"{os.fspath(path)!r} is damaged, or is not an mpesr file ({cause})"
            ) from error


def _read_archive(archive: zipfile.ZipFile, file_size: int) -> Any:
    # Without compression, the memory that a file can request is bounded by its size.
    members = archive.infolist()
    if any(each.compress_type for each in members) or (
        sum(each.file_size for each in members) > file_size
    ):
        raise ValueError("a member is compressed, or longer than the file")
    document = json.loads(archive.read(DOCUMENT_NAME))
    decoder_type = Format1Decoder if check_version(document["format"]) == 1 else Decoder
    return decoder_type(archive).decode_model(document["objects"])
