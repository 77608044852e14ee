"""video.py FOLDER: takes the video in FOLDER/script.md one step further.

It runs on the system's Python, which may be as old as 3.8, with nothing but ffmpeg beside it.
"""

from __future__ import annotations

import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

from slides import Slide, as_html, read_script
from subtitles import subtitles

SIZE = "1920x1080"
FRAMES_A_SECOND = 10
PAUSE = 0.6

_STYLE = "Fontsize=13,BorderStyle=3,Outline=2,Shadow=0,OutlineColour=&H60000000,MarginV=12"
_ENCODERS = {
    "libx264": ("-preset", "veryfast", "-tune", "stillimage", "-crf", "22"),
    "libopenh264": ("-b:v", "1M"),
    "mpeg4": ("-q:v", "3"),
}


def run(folder: Path, program: str, *arguments: str) -> str:
    done = subprocess.run([program, "-v", "error", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{program} failed: {done.stderr.strip()[-1500:]}")
    return done.stdout


def is_stale(made: Path, *sources: Path) -> bool:
    return not made.exists() or any(each.stat().st_mtime_ns > made.stat().st_mtime_ns for each in sources)


def kept_up(path: Path, text: str) -> Path:
    """Its time changes only with its text."""
    if not path.exists() or path.read_text("utf-8") != text:
        path.write_text(text, "utf-8")
    return path


def calls_needed(folder: Path, slides: list[Slide]) -> list[str]:
    (parts := folder / "parts").mkdir(exist_ok=True)
    calls: list[tuple[str, dict[str, object]]] = []
    for slide in slides:
        page, picture, sound = (parts / f"{slide.number:02}{each}" for each in (".html", ".png", ".wav"))
        if is_stale(page, kept_up(page.with_suffix(".shown"), html := as_html(slide, slides[0].heading))):
            page.write_text(html, "utf-8")
        if is_stale(picture, page, *(folder / each for each in slide.pictures)):
            calls.append(("browser", {"action": "screenshot", "url": str(page), "path": str(picture), "size": SIZE}))
        if is_stale(sound, kept_up(page.with_suffix(".spoken"), slide.narration)):
            calls.append(("tts", {"text": slide.narration, "path": str(sound), "verify": True}))
    return [json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False) for name, arguments in calls]


def join(folder: Path, slides: list[Slide]) -> str:
    names = [f"parts/{each.number:02}" for each in slides]
    asking = ("-show_entries", "format=duration", "-of", "csv=p=0")
    spoken = [float(run(folder, "ffprobe", *asking, f"{each}.wav")) for each in names]
    # Whole frames, so that picture and sound cannot drift apart.
    lengths = [math.ceil((each + PAUSE) * FRAMES_A_SECOND) / FRAMES_A_SECOND for each in spoken]
    starts = [sum(lengths[:at]) for at in range(len(slides))]
    lines = subtitles([(x.narration, starts[at], spoken[at]) for at, x in enumerate(slides)])
    (folder / "video.srt").write_text(lines, "utf-8")
    order = [f"file {each.number:02}.png\nduration {lengths[at]}\n" for at, each in enumerate(slides)]
    (folder / "parts/order.txt").write_text("".join([*order, order[-1]]), "utf-8")

    encoders, burns = run(folder, "ffmpeg", "-encoders"), " subtitles " in run(folder, "ffmpeg", "-filters")
    encoder = next((each for each in _ENCODERS if f" {each} " in encoders), "mpeg4")
    shown = f",subtitles=video.srt:force_style='{_STYLE}'" if burns else ""
    graph = [
        f"[0:v]scale={SIZE.replace('x', ':')},format=yuv420p,fps={FRAMES_A_SECOND}{shown}[v]",
        *(f"[{at}:a]aresample=48000,apad=whole_dur={length}[a{at}]" for at, length in enumerate(lengths, 1)),
        "".join(f"[a{each.number}]" for each in slides) + f"concat=n={len(slides)}:v=0:a=1[a]",
    ]
    run(
        *(folder, "ffmpeg", "-y", "-nostdin", "-f", "concat", "-i", "parts/order.txt"),
        *(word for each in names for word in ("-i", f"{each}.wav")),
        *(() if burns else ("-i", "video.srt", "-map", f"{len(slides) + 1}:s", "-c:s", "mov_text")),
        *("-filter_complex", ";".join(graph), "-map", "[v]", "-map", "[a]", "-t", f"{sum(lengths):.1f}"),
        *(
            "-c:v",
            encoder,
            *_ENCODERS[encoder],
            "-c:a",
            "aac",
            "-b:a",
            "96k",
            "-movflags",
            "+faststart",
            "parts/new.mp4",
        ),
    )
    (folder / "parts/new.mp4").replace(video := folder / "video.mp4")

    middles = "+".join(f"eq(n,{int((starts[at] + each / 2) * FRAMES_A_SECOND)})" for at, each in enumerate(spoken))
    columns = math.ceil(math.sqrt(len(slides)))
    sheet = f"select='{middles}',scale={1560 // columns}:-2,tile={columns}x{math.ceil(len(slides) / columns)}:padding=4"
    run(folder, "ffmpeg", "-y", "-nostdin", "-i", "video.mp4", "-vf", sheet, "-frames:v", "1", "frames.png")
    facts = f"{len(slides)} slides, {sum(lengths):.0f} s, {video.stat().st_size / 1e6:.1f} MB"
    return f"Made {video}: {facts}. Read {folder / 'frames.png'} to check it."


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        sys.exit("Give the folder that holds script.md.")
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        sys.exit("ffmpeg is missing. Call the install tool with the part video.")
    folder = Path(re.sub(r"(?i)/script\.md$", "", arguments[0]))
    try:
        slides = read_script(folder)
    except (OSError, ValueError) as error:
        sys.exit(f"Nothing was made. {error}")
    if calls := calls_needed(folder, slides):
        print("Make these calls with call_tool, all in one reply. Then run this again.", *calls, sep="\n")
    else:
        print(join(folder, slides))


if __name__ == "__main__":
    main(sys.argv[1:])
