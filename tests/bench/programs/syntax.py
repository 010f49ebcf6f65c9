"""Input for the parser workload: CPython's recursive parser and compiler, run over part of its own library."""
import ast
import pathlib

total = 0
for path in sorted(pathlib.Path(ast.__file__).parent.glob("[a-p]*.py")):
    tree = ast.parse(path.read_bytes())
    total += len(tree.body) + len(compile(tree, path.name, "exec").co_names)
print(total)
