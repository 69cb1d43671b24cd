from pathlib import Path
from typing import Annotated
lazy import asyncio

from typer import Context, Option, Typer

lazy from harness.remote import gateway

app = Typer(no_args_is_help=True, help="Expose the fixture pages to a remote engine.")


@app.command()
def serve(
    context: Context,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 on a public host.")] = "127.0.0.1",
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="Default: 8907. 0 takes any.")] = None,
    cert: Annotated[Path | None, Option(metavar="FILE", help="Serve https with this PEM certificate.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Its private key.")] = None,
) -> None:
    """Serve the live attempts of this workspace's remote run, for a tunnel or a public host. All else is 404."""
    tls = gateway.tls_context(cert, key)

    def ready(bound: int) -> None:
        print(f"Serving live attempts at {'https' if tls else 'http'}://{host}:{bound}")
        print(f"To use it: hbench remote run … --fixtures-port {bound} --fixtures-url PUBLIC_URL", flush=True)

    asyncio.run(gateway.serve(context.obj, host, gateway.DEFAULT_PORT if port is None else port, tls, ready))
