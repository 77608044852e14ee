"""Makes a Word document or a PowerPoint deck from Markdown, or an Excel workbook from CSV or JSON."""

import argparse
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("result", type=Path, help="a .docx, .pptx or .xlsx file")
    parser.add_argument("--letter", action="store_true", help="use US Letter paper for a document, not A4")
    arguments = parser.parse_args()
    source, result = arguments.source, arguments.result
    try:
        result.parent.mkdir(parents=True, exist_ok=True)
        match result.suffix.lower():
            case ".docx":
                from document import make_document

                make_document(source, result, arguments.letter)
            case ".pptx":
                from deck import make_deck

                make_deck(source, result)
            case ".xlsx":
                from workbook import make_workbook

                make_workbook(source, result)
            case _:
                raise ValueError("The result's name must end in .docx, .pptx or .xlsx.")
    except (ValueError, OSError) as error:
        sys.exit(f"Nothing was made. {error}")
    print(f"Made {result}.")


if __name__ == "__main__":
    main()
