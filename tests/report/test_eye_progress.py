from report_cases import ring_eye

from itk_retina._util import progress
from itk_retina.eye.report.page import eye_report_html


def test_the_page_shows_its_bars_only_if_asked(monkeypatch):
    eye, disabled, bar = ring_eye()[0], [], progress.tqdm

    def noted(*items, disable, **labels):
        disabled.append(disable)
        return bar(*items, disable=True, **labels)

    monkeypatch.setattr(progress, "tqdm", noted)
    eye_report_html(eye, progress=False)
    assert len(disabled) > 1
    assert all(disabled)
