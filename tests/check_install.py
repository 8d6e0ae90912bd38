"""Installs a wheel or a git URL in a new environment, and runs every command there.

python tests/check_install.py wheel|git
"""

import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
MAKE_INPUTS = """
from PIL import Image
Image.radial_gradient("L").convert("RGB").save("photo.png")
open("points.csv", "w").write("x,y\\n1,1.5\\n1.5,1\\n9,9.5\\n9.5,9\\n")
open("job.toml", "w").write('command="text"\\ninput="demo-messages.parquet"\\noutput="job"\\nk=3')
"""
COMMANDS = [
    "--version",
    "text demo-messages.parquet -k 6 -o text --stem",
    "table points.csv -k 2 -o table --scale robust",
    "image photo.png -k 4 -o image",
    "assign demo-messages.parquet --model text -o assigned",
    "run job.toml --scheduler local --set workers=2",
    "show text",
]


def check(source, folder):
    def run(*words, **options):
        return subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE, **options)

    programs = folder / "env/bin"
    run(sys.executable, "-m", "venv", "env")
    if source == "wheel":
        run(programs / "pip", "wheel", "--quiet", "--no-deps", PROJECT)
    package = next(folder.glob("*.whl")) if source == "wheel" else f"git+{PROJECT.as_uri()}"
    run(programs / "pip", "install", "--quiet", package)
    assert list(folder.glob("env/lib/*/site-packages/daskcluster/py.typed"))
    run(programs / "python", PROJECT / "jobs/demo.py", "demo")
    run(programs / "python", "-c", MAKE_INPUTS)
    for command in COMMANDS:
        assert run(programs / "daskcluster", *command.split()).stdout
    assert all((folder / out / "report.html").exists() for out in ("text", "table", "image"))
    completing = {"_DASKCLUSTER_COMPLETE": "bash_complete", "COMP_CWORD": "2"}
    offered = run(programs / "daskcluster", env=completing | {"COMP_WORDS": "_ text --ste"})
    assert b"--stem" in offered.stdout
    print(f"Every command runs after an install from {source}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        check(sys.argv[1], Path(temporary))
