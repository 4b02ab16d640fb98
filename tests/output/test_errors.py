import ast
import errno
import re
from pathlib import Path

import pytest

import prefbench
from prefbench.errors import InputError, explain, naming_flags, option
from prefbench.runner.engines import Task, run_tasks

PACKAGE = Path(prefbench.__file__).parent
# A whole command is typed in a shell by anyone, and three flags have no keyword.
COMMAND = re.compile(r"`prefbench [^`]*`|\bprefbench [a-z]+ (\S+ ){0,3}--.*")
FLAG = re.compile(r"(?<![\w!-])--(?!format|debug|help)[a-z{]")


@pytest.mark.parametrize(
    ("named", "flag", "keyword"),
    [
        (["--min-ratings"], "--min-ratings", "`min_ratings`"),
        (["--holdout", 0], "--holdout 0", "holdout=0"),
        (["--better", "lower"], "--better lower", 'direction="lower"'),
        (["--user-column", "a --seed 3"], "--user-column 'a --seed 3'", 'user="a --seed 3"'),
    ],
)
def test_python_callers_see_keywords_and_the_command_line_sees_flags(named, flag, keyword):
    assert option(*named) == keyword
    with naming_flags():
        assert option(*named) == flag


@pytest.mark.parametrize("text", ["run --seed 3.npz", "my --better x", 'a="1", a="2"', "{} `%s"])
def test_a_users_text_is_never_rewritten(text):
    for load in (prefbench.load, prefbench.load_model):
        with pytest.raises(InputError, match=re.escape(text)):
            load(text)


def test_a_worker_names_options_as_its_caller_does():
    tasks = [Task(option, ("--holdout", 0))] * 2
    with naming_flags():
        assert dict(run_tasks(tasks, jobs=2)) == {0: "--holdout 0", 1: "--holdout 0"}
    assert dict(run_tasks(tasks, jobs=2)) == {0: "holdout=0", 1: "holdout=0"}


def test_a_stored_reason_is_not_given_to_the_other_kind_of_caller():
    def reason():
        [row] = prefbench.table("synthetic-r-r", models=["logit"], min_ratings=10**9)["rows"]
        return row["cells"]["logit"]["reason"]

    assert "`min_ratings`" in reason()
    with naming_flags():
        assert "--min-ratings" in reason()


def sources():
    for path in sorted(PACKAGE.rglob("*.py")):
        if path.relative_to(PACKAGE).parts[0] != "cli":
            yield path.relative_to(PACKAGE), ast.parse(path.read_text(encoding="utf-8"))


def texts(node):
    """Every string but docstrings, with `{}` for what an f-string fills in."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(x.value if isinstance(x, ast.Constant) else "{}" for x in node.values)
        children = [x for x in node.values if not isinstance(x, ast.Constant)]
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        children = []
    else:
        children = ast.iter_child_nodes(node)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    for child in children:
        yield from texts(child)


def run_on_import(node):
    yield node
    for child in [node.args] if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node):
        yield from run_on_import(child)


def test_messages_name_options_for_their_caller():
    bare, too_early = [], []
    for path, tree in sources():
        # A flag on its own is an argument, and no message.
        messages = [text for text in texts(tree) if " " in text]
        bare += [(path, text) for text in messages if FLAG.search(COMMAND.sub("", text))]
        calls = [node for node in run_on_import(tree) if isinstance(node, ast.Call)]
        too_early += [(path, x.lineno) for x in calls if getattr(x.func, "id", "") == "option"]
    assert not bare
    assert not too_early


def test_lack_of_memory_is_known_by_its_type():
    assert explain(OSError(errno.ENOMEM, "Kein Speicher")).startswith("Out of memory")
    assert explain(KeyError("how to allocate memory")).startswith("KeyError")
