"""A C project with a history that rebuilds as LLVM's does, and one bug in it.

Of LLVM's commits 29% touch no input of the build and 32% touch a header. Jumps of 1, 8, 32 and
128 commits recompile 5%, 27%, 61% and 87% of it, and a fifth of the reverts conflict.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field

COMMITS = 256
PARTS = [
    "ir",
    "adt",
    "analysis",
    "scalar",
    "vector",
    "inline",
    "loop",
    "codegen",
    "isel",
    "sched",
    "mc",
    "x86",
    "arm",
    "gpu",
    "bits",
    "io",
]
UNITS_OF_A_PART = 7
FUNCTIONS_OF_A_UNIT = 4
NOUNS = [
    "cast",
    "phi",
    "load",
    "store",
    "select",
    "shift",
    "branch",
    "call",
    "alias",
    "range",
    "mask",
    "frame",
    "copy",
    "lane",
]
VERBS = ["fold", "lower", "visit", "widen", "hoist", "split", "match", "emit", "merge", "sink"]

# The last parts include no other part's headers, as LLVM's Support library does not.
STANDALONE = 2

MAKEFILE = """OBJECTS := $(patsubst %.c,%.o,$(wildcard lib/*/*.c) main.c)
tool: $(OBJECTS) ; @cc -o $@ $^
%.o: %.c ; @cc -pipe -Iinclude -MMD -MP -c $< -o $@
-include $(OBJECTS:.o=.d)
"""


@dataclass(eq=False)
class Function:
    name: str
    unit: "Unit"
    runs: bool
    """Whether the reproducer calls it."""


@dataclass(eq=False)
class Unit:
    part: str
    path: str
    functions: list[Function] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)


class Project:
    def __init__(self, seed: int, share_run: float) -> None:
        self.rng = rng = random.Random(seed)
        self.units: list[Unit] = []
        # The lines of each file that commits may change, by function or constant.
        self.lines: dict[str, dict[str, list[str]]] = {}
        self.users: dict[str, list[Unit]] = {}
        for part in PARTS:
            for noun in rng.sample(NOUNS, UNITS_OF_A_PART):
                unit = Unit(part, f"lib/{part}/{noun}.c")
                for verb in rng.sample(VERBS, FUNCTIONS_OF_A_UNIT):
                    runs = rng.random() < share_run
                    unit.functions.append(Function(f"{part}_{verb}_{noun}", unit, runs))
                self.units.append(unit)
                self.lines[unit.path] = {f.name: [self.step()] * 2 for f in unit.functions}
        self.headers = self.make_headers()

    def make_headers(self) -> list[list[str]]:
        """By reach: a few units, a part, several parts, most of the project."""
        rng, reaches = self.rng, list[list[str]]([[], [], [], []])
        entangled = PARTS[:-STANDALONE]
        for part in PARTS:
            own = [unit for unit in self.units if unit.part == part]
            for reach, name in enumerate(["impl", "info", "types", "core"]):
                others = rng.sample(entangled, [0, 0, 2, 11][reach])
                users = [unit for unit in self.units if unit.part in {part, *others}]
                if reach > 1 and part not in entangled[: [0, 0, 4, 1][reach]]:
                    continue
                path = f"include/{part}/{name}.h"
                self.users[path] = users if reach else rng.sample(own, 2)
                for unit in self.users[path]:
                    unit.headers.append(path)
                names = [f"{part}_{name}_{noun}".upper() for noun in rng.sample(NOUNS, 6)]
                self.lines[path] = {name: [str(rng.randrange(99))] for name in names}
                reaches[reach].append(path)
        return reaches

    def step(self) -> str:
        return f"x = x * {self.rng.randrange(3, 9999)} + {self.rng.randrange(9999)};"

    def text(self, path: str) -> str:
        if path.endswith(".h"):
            return "".join(
                f"#define {name} \\\n  ({value})\n\n\n"
                for name, [value] in self.lines[path].items()
            )
        unit = next(unit for unit in self.units if unit.path == path)
        text = "".join(f'#include "{h.removeprefix("include/")}"\n' for h in unit.headers)
        text += "void fail(const char *, int, const char *, const char *);\nextern int state;\n"
        for name, steps in self.lines[path].items():
            body = "".join(f"  {step}\n\n" for step in steps)
            text += f"\nunsigned {name}(unsigned x) {{\n{body}  return x;\n}}\n"
        return text

    def main(self) -> str:
        functions = [function for unit in self.units for function in unit.functions]
        return (
            "#include <stdio.h>\n#include <stdlib.h>\nint state;\n"
            "void fail(const char *file, int line, const char *function, const char *what) {\n"
            '  fprintf(stderr, "tool: %s:%d: %s: Assertion `%s\' failed.\\n",'
            " file, line, function, what);\n  abort();\n}\n"
            + "".join(f"unsigned {f.name}(unsigned);\n" for f in functions)
            + "int main(int count, char **words) {\n  unsigned x = 1;\n"
            + "".join(f"  if (count > {int(not f.runs)}) x = {f.name}(x);\n" for f in functions)
            + "  return state & 1;\n}\n"
        )

    def busy(self, choices: list[str]) -> str:
        """Some files change far more often than others."""
        return choices[int(self.rng.random() ** 1.6 * len(choices))]

    def plan(self) -> list[list[tuple[str, str]]]:
        """For each commit, the files that it changes and the function or constant in each."""
        rng, sources, plan = self.rng, [unit.path for unit in self.units], []
        for _ in range(COMMITS):
            kind, paths = rng.random(), []
            if kind < 0.32:
                header = self.busy(rng.choices(self.headers, [50, 26, 14, 10])[0])
                paths = [header, rng.choice(self.users[header]).path]
            elif kind < 0.71:
                paths = [self.busy(sources) for _ in range(rng.choices([1, 2], [4, 1])[0])]
            plan.append(
                [(path, rng.choice(list(self.lines[path]))) for path in dict.fromkeys(paths)]
            )
        return plan

    def history(self, has_log: bool) -> Iterator[tuple[str, dict[str, str], bool]]:
        """Each commit's subject and files, and whether it is the culprit."""
        rng, plan = self.rng, self.plan()
        functions = {f.name: f for unit in self.units for f in unit.functions}
        culprit = rng.choice([number for number, edits in enumerate(plan) if edits])
        broken = functions[plan[culprit][-1][1]]
        broken.runs = True
        # The assertion is seldom in the function at fault: half of the time it is in its part.
        near = [f for f in functions.values() if f.unit.part == broken.unit.part]
        checker = rng.choice([broken, *rng.sample(near, 1), *rng.sample([*functions.values()], 2)])
        if has_log:
            check = 'if (state & 1) fail(__FILE__, __LINE__, __func__, "is_well_formed(x)");'
            self.lines[checker.unit.path][checker.name].append(check)
            checker.runs = True
        main = self.main()
        if has_log:
            main = main.replace("  return state & 1;", f"  {checker.name}(x);\n  return state & 1;")
        files = {path: self.text(path) for path in self.lines}
        yield "Import the project", {**files, "main.c": main, "Makefile": MAKEFILE}, False
        for number, edits in enumerate(plan):
            for path, name in edits:
                self.edit(path, name, number == culprit and name == broken.name)
            files = {path: self.text(path) for path, _ in edits}
            if not edits or rng.random() < 0.6:
                files[f"{rng.choice(['test', 'test', 'docs'])}/{number}.txt"] = f"{number}\n"
            part = edits[-1][0].split("/")[1] if edits else rng.choice(PARTS)
            subject = f"[{part}] {rng.choice(VERBS).title()} more of a {rng.choice(NOUNS)}"
            yield subject, files, number == culprit

    def edit(self, path: str, name: str, breaks_it: bool) -> None:
        lines = self.lines[path][name]
        if path.endswith(".h"):
            lines[0] = str(self.rng.randrange(100, 99999))
            return
        at = self.rng.randrange(2)
        is_bug = breaks_it or lines[at].endswith("|= 1;")
        # The bug looks like any other edit, and later edits of its line keep it.
        lines[at] = f"{self.step()} state |= {1 if is_bug else self.rng.choice([2, 4, 8])};"

    def shares_rebuilt(self, changed: list[list[str]]) -> list[float]:
        """The mean share of the units that jumps of 1, 8, 32 and 128 commits recompile."""

        def units(paths: list[str]) -> set[str]:
            return {unit.path for path in paths for unit in self.users.get(path, [])} | {
                path for path in paths if path.endswith(".c")
            }

        each = [units(paths) for paths in changed]
        return [
            sum(len(set().union(*each[at : at + jump])) for at in range(len(each) - jump + 1))
            / (len(each) - jump + 1)
            / len(self.units)
            for jump in (1, 8, 32, 128)
        ]
