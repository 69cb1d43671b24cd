from typer import Context, Exit
lazy from doit.cmd_base import ModuleTaskLoader
lazy from doit.doit_cmd import DoitMain

lazy from harness.graph import tasks

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def doit(context: Context) -> None:
    """Run doit on the build graph: try `hbench doit list --all`."""
    raise Exit(DoitMain(ModuleTaskLoader(tasks(context.obj.root)), config_filenames=()).run(context.args))
