from spectragate.cli.output import print_table


def test_a_wide_row_stays_whole_on_one_line(capsys):
    row = ["20270102T083537Z-142/" + "left" * 30, "[red]", "out_of_tolerance"]
    print_table(["sample", "material", "flags"], [row])
    assert capsys.readouterr().out.splitlines()[1].split() == row
