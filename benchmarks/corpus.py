"""Converts every model in some folders with Enginesmith, with plain TensorRT, and with Polygraphy's sanitize first.

    python -m benchmarks.corpus FOLDER... [--jobs 8] [--only-enginesmith]

A folder's manifest.json, if it has one, gives each model's shapes and whether it should convert. All three tools build
through the same runner and are judged against the original model alike, so only the repairs differ. With no GPU,
"builds" is the best possible outcome. Polygraphy and sympy must be installed in this Python.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.tools import enginesmith, polygraphy
from core.model.tensors import format_dims


@dataclass(frozen=True)
class Case:
    path: Path
    options: list[str] = field(default_factory=list)
    must_mention: str | None = None  # set for a model that should be refused


@dataclass(frozen=True)
class Outcome:
    word: str
    detail: str = ""
    seconds: float = 0.0


def read_cases(folder: Path) -> list[Case]:
    manifest = folder / "manifest.json"
    if not manifest.is_file():
        return [Case(path) for path in sorted(folder.iterdir()) if path.suffix.lower() == ".onnx"]
    cases = []
    for entry in json.loads(manifest.read_bytes())["cases"]:
        profile = entry.get("profile") or {}
        shapes = [
            f"--shape={name}=" + ",".join(format_dims(profile[point][name]) for point in ("min", "opt", "max"))
            for name in profile.get("opt", ())
        ]
        cases.append(
            Case(
                folder / entry["file"],
                shapes,
                entry.get("must_mention", "") if entry["expected"] == "refused" else None,
            )
        )
    return cases


def sanitize_command(model: Path, output: Path) -> list[str]:
    return polygraphy("surgeon", "sanitize", model, "--fold-constants", "-o", output)


def convert(case: Case, tool: str, precision: str) -> Outcome:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        model, engine = case.path, Path(folder, "model.engine")
        if tool == "polygraphy":
            model = Path(folder, "sanitized.onnx")
            if subprocess.run(sanitize_command(case.path, model), capture_output=True, check=False).returncode:
                return Outcome("fails", "sanitize failed")
        document = enginesmith(
            "convert",
            model,
            "-o",
            engine,
            "--no-timing",
            "--rebuild",
            "--precision",
            precision,
            *case.options,
            *["--no-repair"] * (tool != "enginesmith"),
        )
        if error := document["error"]:
            said = " ".join([error["cause"], *error["details"], error["next_step"]])
            names_cause = tool == "enginesmith" and case.must_mention is not None and case.must_mention in said
            word = "refused" if names_cause else "crashes" if "crashed" in said else "fails"
            return Outcome(word, said, time.monotonic() - started)
        record = document["results"][0]["record"]
        verdict = record["verdict"]
        if tool == "polygraphy" and verdict["status"] == "verified":
            verdict = enginesmith("verify", engine, "--model", case.path).get("verdict", verdict)
    word = "builds" if verdict["status"] == "not run" else verdict["status"]
    detail = " ".join(
        finding["code"] + "?" * (finding["action"] != "repaired") for finding in record["repairs"]["findings"]
    )
    return Outcome(word, f"{detail} {verdict['reason']}" if word == "wrong" else detail, time.monotonic() - started)


def convert_with_each(case: Case, tools: list[str], precision: str) -> list[Outcome]:
    return [convert(case, tool, precision) for tool in tools]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only-enginesmith", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--precision", default="fp32")
    arguments = parser.parse_args()
    cases = [case for folder in arguments.folders for case in read_cases(folder)]
    tools = ["enginesmith"] if arguments.only_enginesmith else ["plain", "polygraphy", "enginesmith"]
    totals, failures = {tool: Counter[str]() for tool in tools}, 0
    print(f"| Model | {' | '.join(tools)} | Seconds | Repairs, or why not |\n|{'---|' * (len(tools) + 3)}")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        rows = {pool.submit(convert_with_each, case, tools, arguments.precision): case for case in cases}
        for row in as_completed(rows):
            case, outcomes = rows[row], row.result()
            for tool, outcome in zip(tools, outcomes, strict=True):
                totals[tool][outcome.word] += case.must_mention is None
                failures += tool == "enginesmith" and outcome.word not in ("verified", "builds", "refused")
            last, words = outcomes[-1], " | ".join(outcome.word for outcome in outcomes)
            detail = " ".join(last.detail.split())[:400].replace("|", "\\|")
            print(f"| {case.path.stem} | {words} | {last.seconds:.1f} | {detail} |", flush=True)
    print(f"\nOf the {sum(case.must_mention is None for case in cases)} models that should convert:")
    for tool, counts in totals.items():
        print(f"- {tool}: " + ", ".join(f"{count} {word}" for word, count in counts.most_common() if count))
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
