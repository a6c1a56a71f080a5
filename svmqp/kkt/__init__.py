"""The optimality conditions, and the certificate that checks them."""

from .balance import Balance, balance
from .certificate import MEANINGLESS, Certificate, certify

__all__ = ["MEANINGLESS", "Balance", "Certificate", "balance", "certify"]
