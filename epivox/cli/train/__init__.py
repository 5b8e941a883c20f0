import typer

from epivox.cli.train import cascade, densenet, fusion, svm, symptoms, unet

app = typer.Typer(help="Make a model from labelled recordings or answers.", no_args_is_help=True)
app.command()(densenet.densenet)
app.command()(unet.unet)
app.command()(svm.svm)
app.command()(symptoms.symptoms)
app.command()(fusion.fusion)
app.command()(cascade.cascade)
