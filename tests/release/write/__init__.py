"""Write ``files/format-N`` with the release that had that format. The tests do not run this.

The files stand for those that users hold, so never write them again with later code. From the
folder ``tests``, with the release checked out in RELEASE:

    PYTHONPATH=RELEASE/src python -m release.write.format_2
"""
