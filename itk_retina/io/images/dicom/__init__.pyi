from .file import HEAD_BYTES as HEAD_BYTES
from .file import is_dicom as is_dicom
from .read import dicom_bscans as dicom_bscans
from .read import dicom_shots as dicom_shots
from .read import read_dicom as read_dicom
