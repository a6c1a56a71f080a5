"""The optimality conditions, and the certificate that checks them."""

from .balance import Balance, balance
from .certificate import Certificate, certify
from .many import Certificates, Verdicts
from .verdict import MEANINGLESS, Verdict

__all__ = ["MEANINGLESS", "Balance", "Certificate", "Certificates", "Verdict", "Verdicts", "balance", "certify"]
