"""With this folder on PYTHONPATH, no Python process can make a link, as on Google Drive or exFAT.

`os.sched_getaffinity` is removed too, because macOS lacks it.
"""

import errno
import os


def _refuse(source, target, *_, **__):
    raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP), os.fspath(source), None, os.fspath(target))


os.link = os.symlink = _refuse
vars(os).pop("sched_getaffinity", None)
