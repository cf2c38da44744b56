def test_a_second_run_compiles_nothing_times_nothing_and_gives_the_same_bits(cli):
    def run():
        output = cli(program=cli.build / "bin" / "example_first_call").stdout
        return dict(line.split(": ") for line in output.splitlines())

    first, second = run(), run()
    assert int(first["compiles"]) >= 3 and int(first["timings"]) >= 3
    assert second == first | {"compiles": "0", "timings": "0"}


def test_the_shipped_workloads_are_valid(cli):
    files = [*cli.root.glob("benchmarks/*.txt"), *cli.root.glob("examples/*.txt")]
    workloads = [file for file in files if file.name != "CMakeLists.txt"]
    assert len(cli("check", "--list", *workloads).stdout.splitlines()) > 109
