from .problem import BackendError, ModelError, PiecewiseLinear, Problem, QuadraticLoss, SmoothLoss
from .solving.backend import Answer, Backend, Options, Start, Status
