from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _decoding, _options, _paging
from piq_hw.cli._output import plain, print_json, size


@click.command("run")
@click.argument("file", metavar="FILE.piq", type=click.Path(path_type=Path))
@click.option("-p", "--prompt", default="", help="The text to continue.")
@click.option(
    "-n",
    "--max-tokens",
    type=click.IntRange(1),
    metavar="TOKENS",
    default=64,
    show_default=True,
    help="Generate at most this many.",
)
@click.option("--temperature", default=0.0, show_default=True, help="0 takes the likeliest token.")
@click.option("--top-k", default=0, metavar="K", help="Sample among the K likeliest tokens.")
@click.option("--top-p", default=1.0, metavar="P", help="Sample among the likeliest that sum to P.")
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same text.")
@click.option("--context", type=int, help="Tokens to make room for.  [default: the prompt plus -n]")
@click.option("--special", is_flag=True, help="Read names such as <s> as control tokens.")
@click.option("--chat", is_flag=True, help="Answer the prompt, by the model's chat template.")
@click.option("--system", metavar="TEXT", help="The chat's system message; it implies --chat.")
@click.option("--ignore-stop", is_flag=True, help="Go on past the end of the text.")
@_decoding.backend
@_decoding.cache
@_decoding.threads
@_paging.psram
@_paging.page_size
@_options.as_json
def command(file: Path, prompt: str, as_json: bool, **options: Any) -> None:
    """Generate text, with the arithmetic that devices run.

    \b
    Examples:
      piq-hw run smol.piq -p "Once upon a time" -n 32 --temperature 0.8
      piq-hw run instruct.piq --chat -p "Why is the sky blue?"
      piq-hw run smol.piq -p "Once" -n 4 --backend rv32 --psram 16
    """
    from dataclasses import asdict

    from piq_hw.loading import load

    model = load(file)
    if as_json:
        print_json(asdict(model.run(prompt, **options)))
        return
    chat = options["chat"] or options["system"] is not None
    unshown = [] if chat else [prompt]  # It waits for text, so that a refusal stands alone.

    def show(text: str) -> None:
        click.echo(_for_terminal((unshown.pop() if unshown else "") + text), nl=False)

    result = model.run(prompt, on_text=show, **options)
    show("\n")
    speed = f", {result.tokens_per_second:.1f} a second" if result.tokens_per_second else ""
    full = f" The context of {result.context} is full." if result.stop_reason == "context" else ""
    count = len(result.tokens)
    click.echo(
        f"{count} token{'s' * (count != 1)}{speed}; prompt of {len(result.prompt_tokens)}, "
        f"{result.prompt_tokens_per_second:.1f} a second; on {result.backend}.{full}",
        err=True,
    )
    if device := result.device:
        click.echo(
            f"That is the emulator's speed. The last step took {device.instructions:,} "
            f"instructions, {device.serial_instructions:,} on the busier core, and read "
            f"{device.bytes_read:,} bytes.\nIt used {size(device.ram_bytes)} of internal RAM, "
            f"{size(device.psram_bytes)} of PSRAM and {device.stack_bytes:,} bytes of stack.",
            err=True,
        )


def _for_terminal(text: str) -> str:
    """A model can write escape sequences, which a terminal would obey."""
    from unicodedata import category

    return "".join(plain(c) if category(c) == "Cc" and c not in "\n\t" else c for c in text)
