"""The built-in experts. statsmodels is imported only when one of its models is fitted."""

from fcombine.experts.analog import Analog
from fcombine.experts.autoreg import Autoreg, Stl
from fcombine.experts.base import Expert
from fcombine.experts.naive import Naive, NaiveDay, NaiveWeek, NaiveYear
from fcombine.experts.per_slot import Ets, Sarimax, Theta
from fcombine.experts.regression import Arx, ArxRecent, CalendarModel
from fcombine.experts.specialists import Cold, Holiday, Hot

EXPERTS: dict[str, Expert] = {
    expert.name: expert
    for expert in (
        *(Naive(), NaiveDay(), NaiveWeek(), NaiveYear()),
        *(Ets(), Sarimax(), Stl(), Theta(), Autoreg()),
        *(Arx(), ArxRecent(), CalendarModel(), Analog()),
        *(Holiday(), Hot(), Cold()),
    )
}
