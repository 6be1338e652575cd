import pytest

from tests.support.audited_sites import Auditor


@pytest.fixture
def auditor(crawler, database, site):
    return Auditor(crawler, database, site)
