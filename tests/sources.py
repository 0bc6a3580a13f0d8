"""Functions made from text, for tables of expressions. Capture can find their source."""

import linecache


def function_of(parameters, expression, **namespace):
    text = f"def function({parameters}):\n    return {expression}\n"
    name = f"<{parameters}: {expression}>"
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    exec(compile(text, name, "exec"), namespace)
    return namespace["function"]
