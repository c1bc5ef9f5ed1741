"""Shows Tokenry's values in notebooks. Tokenry finds this by its entry point."""

from tokenry.plugin import hookimpl


@hookimpl
def tokenry_html(value: object) -> str | None:
    """Return the HTML of a tokenizer, an encoding or an annotated chat."""
    from tokenry_tools._html.notebook import render

    return render(value)
