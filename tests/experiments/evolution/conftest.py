import pytest
from lobula.stimuli.sets import render_scene, render_set


@pytest.fixture(scope="session")
def clips():
    return [render_scene(name) for name in ("approach", "crossing", "turn", "bounce")]


@pytest.fixture(scope="session")
def lab():
    return render_set("lab")
