import os
import sys

# Python puts the current folder, or this file's, first. Neither may shadow our dependencies.
if sys.path[0] in (os.getcwd(), os.path.dirname(os.path.realpath(__file__))):
    del sys.path[0]

from lanes.cli import console

console()
