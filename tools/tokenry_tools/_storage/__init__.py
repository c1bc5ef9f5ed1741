"""Files on this machine's disks and in object stores, behind one interface.

`paths` turns what a user names into a `Path` or a `StorePath`, which `remote` defines. `writing`
puts a file in either place whole, or not at all. `maps` counts the files that are mapped into
memory.
"""
