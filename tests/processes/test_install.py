import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
EVERY_HELP = """
import sys, click
from prefbench.cli import program

def visit(command, name):
    context = click.Context(command, info_name=name)
    assert "Example" in command.get_help(context), name
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        visit(command.get_command(context, child), child)

visit(program, "prefbench")
assert "..." not in program.get_help(click.Context(program)).split("Commands:")[1]
assert not {"numpy", "torch", "pandas", "scipy", "matplotlib"} & set(sys.modules)
"""


def test_the_wheel_holds_the_files_that_are_not_code(start, tmp_path):
    start("build", "-t", "wheel", "-d", tmp_path, module="hatchling", cwd=ROOT).finish()
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = {Path(name).name for name in wheel.namelist()}
        assert names >= {"paper.csv", "report.html", "sheet.html"}
        assert (
            wheel.read("prefbench/datasets.yaml") == (ROOT / "prefbench/datasets.yaml").read_bytes()
        )


def test_every_help_has_an_example_and_imports_nothing_heavy():
    run = subprocess.run([sys.executable, "-c", EVERY_HELP], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_bash_completes_data_sets(start):
    asked = {"COMP_WORDS": "prefbench table sus", "COMP_CWORD": "2"}
    out, _ = start(env=asked | {"_PREFBENCH_COMPLETE": "bash_complete"}).finish()
    assert out.split() == ["plain,sushi-a", "plain,sushi-b"]
