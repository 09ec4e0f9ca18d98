def pytest_addoption(parser):
    parser.addoption(
        "--array-examples",
        type=int,
        default=1,
        help="sets of dtypes, ranks and layouts for each case of test_arrays.py",
    )
