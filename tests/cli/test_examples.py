def test_a_second_run_compiles_nothing_times_nothing_and_gives_the_same_bits(cli):
    def run():
        output = cli(program=cli.build / "bin" / "example_first_call").stdout
        return dict(line.split(": ") for line in output.splitlines())

    first, second = run(), run()
    assert int(first["compiles"]) >= 3 and int(first["timings"]) >= 3
    assert second == first | {"compiles": "0", "timings": "0"}


def test_the_demos_network_runs_and_has_one_launch_for_each_layer(cli):
    file, untuned = cli.folder / "small.safetensors", {"TILEWRIGHT_TUNING": "off"}
    ran = cli(file, program=cli.build / "bin" / "example_small_network", env=untuned)
    assert 0.1 < float(ran.stdout.split()[-1]) < 1
    assert "15 nodes in 7 steps" in cli("explain", file).stdout


def test_the_shipped_workloads_are_valid(cli):
    files = [*cli.root.glob("benchmarks/*.txt"), *cli.root.glob("examples/*.txt")]
    workloads = [file for file in files if file.name != "CMakeLists.txt"]
    assert len(cli("check", "--list", *workloads).stdout.splitlines()) > 109
