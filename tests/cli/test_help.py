import pde_nn


def test_the_version_is_shown(cli):
    assert cli("--version")[:2] == (0, f"pde-nn {pde_nn.__version__}\n")


def test_no_summary_of_a_command_is_cut_short(cli):
    status, printed, _ = cli("--help")
    commands = printed.partition("Commands:")[2]
    assert status == 0
    assert "compare" in commands
    assert "..." not in commands
