"""The command that shows and clears the disk cache."""

import click

from executor.cli.files import printable
from pir.cache.store import Store
from pir.errors import Error


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"


@click.command()
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
@click.option("--clear", is_flag=True, help="The same as the action clear.")
def cache(action: str, clear: bool) -> None:
    """Show or clear the cache of compiled code.

    PIR_CACHE_DIR names its folder, and switches it off if empty. PIR_CACHE_LIMIT bounds its size.
    """
    try:
        store = Store.configured()
    except Error as error:
        raise click.ClickException(error.message) from None
    if store is None:
        click.echo("The cache is off, since PIR_CACHE_DIR is empty.")
        return
    is_cleared = clear or action == "clear"
    if is_cleared:
        store.trim(0, 0)
    entries = store.entries()
    click.echo(f"folder: {printable(store.folder)}")
    click.echo(f"entries: {len(entries):,}")
    click.echo(f"size: {_mebibytes(sum(x.size for x in entries))} of {_mebibytes(store.limit)}")
    if store.is_exposed():
        click.echo("It is not used, since others can write to its folder.")
    if is_cleared and entries:
        raise click.ClickException("some entries could not be removed")
