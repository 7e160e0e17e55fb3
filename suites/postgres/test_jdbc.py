import os
import subprocess
from pathlib import Path


def test_jdbc(host: str) -> None:
    program = Path(__file__).with_name("Jdbc.java")
    subprocess.run(
        ["java", "-cp", os.environ["PGJDBC"] + "/*", program, f"jdbc:postgresql://{host}:5433/manto?user=analyst"], check=True
    )
