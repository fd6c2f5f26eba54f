"""Logs the project's functions that a page calls. `field_breaks.py` starts it through `setup`."""

import json
import sys


def start(package, log):
    """`package` is the folder of the project's code. Each call that returns is a line of `log`."""

    def called(frame, _event, _argument):
        code = frame.f_code
        if not code.co_filename.startswith(package) or code.co_name.startswith("<"):
            return None
        # Past torch's own frames, as between `model(x)` and `forward`. A page's code is named
        # `<its path>`.
        caller = frame.f_back
        while caller and "/torch/" in caller.f_code.co_filename.removeprefix(package):
            if caller.f_code.co_filename.startswith(package):
                return None
            caller = caller.f_back
        if not caller or not caller.f_code.co_filename.startswith("<"):
            return None
        call = [code.co_filename, code.co_firstlineno, caller.f_code.co_filename[1:-1]]
        call.append(caller.f_lineno)

        def ended(_frame, event, value):
            if event == "exception":
                frame.f_trace = None
                return None
            first = value[0] if type(value) is tuple and value else value
            with open(log, "a") as file:
                print(json.dumps([*call, type(first).__name__ == "Tensor"]), file=file)
            return None

        frame.f_trace_lines = False
        return ended

    sys.settrace(called)
