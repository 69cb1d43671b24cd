from typer import Context, Exit

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def doit(context: Context) -> None:
    """Run doit on the build graph: try `hbench doit list --all`."""
    from doit.cmd_base import ModuleTaskLoader
    from doit.doit_cmd import DoitMain

    from harness.graph import tasks

    raise Exit(DoitMain(ModuleTaskLoader(tasks(context.obj.root)), config_filenames=()).run(context.args))
