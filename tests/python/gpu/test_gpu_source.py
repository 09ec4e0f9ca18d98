"""To show a CPU kernel's GPU code starts no driver, so forked children may still use one."""

import pytest
import stand_in
from child import run_parts


@pytest.mark.parametrize(("stage", "target"), [("ptx", "cuda"), ("spirv", "vulkan")])
def test_a_child_uses_the_gpu_after_its_parent_showed_the_code(stage, target, tmp_path):
    script = f"""
    import os

    def twice(x):
        return 2 * x

    assert "twice_0" in lf.kernel(twice).source({stage!r}, np.ones(3))
    assert "libcuda" not in open("/proc/self/maps").read()
    if os.fork() == 0:
        print(lf.kernel(twice, target={target!r})(np.ones(3)), flush=True)
        os._exit(0)
    assert os.wait()[1] == 0
    """
    environment = stand_in.environment(STAND_IN_CARDS="121")
    assert run_parts(tmp_path, script, **environment) == "[2. 2. 2.]\n"
