import pytest

from tests.workflow.project import Project


@pytest.fixture(scope="session")
def finished(tmp_path_factory, tiny_checkpoint):
    """An undisturbed local run. Tests only read it."""
    project = Project.create(tmp_path_factory.mktemp("finished"), tiny_checkpoint)
    project.jobs = project.run()
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy of the finished study, to change."""
    return finished.copy(tmp_path)


@pytest.fixture
def fresh(tmp_path, tiny_checkpoint):
    return Project.create(tmp_path, tiny_checkpoint)
