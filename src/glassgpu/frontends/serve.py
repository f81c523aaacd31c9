"""The far end of `outside`: python serve.py WORKER.py LIBRARY. Requests and answers are pickles on its pipes."""

import os
import pickle
import runpy
import sys

if __name__ == "__main__":
    functions = runpy.run_path(sys.argv.pop(1))
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # the libraries print to both
    while True:
        try:
            folder, name, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            break
        os.chdir(folder)  # compilers resolve names against it, and the user's program may have moved
        pickle.dump(functions[name](*arguments), answers)
        answers.flush()
