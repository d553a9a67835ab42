from .e2e import e2e_bscans as e2e_bscans
from .e2e import read_e2e as read_e2e
from .e2e_records import is_e2e as is_e2e
from .vol import is_vol as is_vol
from .vol import read_vol as read_vol
from .vol import vol_bscans as vol_bscans
