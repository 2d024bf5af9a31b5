from rlcompare import ConformanceTests


class TestSkrl(ConformanceTests):
    library = "skrl"
