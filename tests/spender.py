"""A program whose use is known. It does what each line of its input says, and answers with an empty line."""

import mmap
import os
import sys
import time

MIB = 1024 * 1024


def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def touched(mebibytes):
    return mmap.mmap(-1, mebibytes * MIB, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


held = []
print(flush=True)
for action, *amounts in map(str.split, sys.stdin):
    amount = int(amounts[0])
    if action == "hold":
        held.append(touched(amount))
    elif action == "spike":
        with touched(amount):
            time.sleep(int(amounts[1]) / 1000)
    elif action == "burn":
        burn(amount / 1000)
    elif child := os.fork():
        os.waitpid(child, 0)
    else:
        if action == "child_burns":
            burn(amount / 1000)
        else:
            held.append(touched(amount))
            time.sleep(int(amounts[1]) / 1000)
        os._exit(0)
    print(flush=True)
