"""fcombine list"""

import dataclasses

import click


@click.command("list")
@click.argument("kind", type=click.Choice(["rules", "losses", "experts", "datasets"], case_sensitive=False))
def command(kind: str) -> None:
    """Name the rules, losses, experts or data sets."""
    summaries = _summaries(kind)
    layout = click.HelpFormatter(max_width=120)
    layout.write_dl(list(summaries.items()))
    click.echo(layout.getvalue(), nl=False)


def _summaries(kind: str) -> dict[str, str]:
    if kind == "rules":
        from fcombine.rules import RULES

        names = {name: ", ".join(field.name for field in dataclasses.fields(rule)) for name, rule in RULES.items()}
        return {name: rule.summary() + (names[name] and f" Options: {names[name]}.") for name, rule in RULES.items()}
    if kind == "losses":
        from fcombine.losses import LOSSES

        return {name: loss.summary for name, loss in LOSSES.items()}
    if kind == "experts":
        from fcombine.experts import EXPERTS

        return {name: expert.summary for name, expert in EXPERTS.items()}
    from fcombine.data.datasets import DATASETS

    return {name: dataset.summary for name, dataset in DATASETS.items()}
