"""Days and months since 1970, by the Gregorian calendar. In between, a year starts in March."""

DAYS_BEFORE_1970 = 719_468
MONTHS_BEFORE_1970 = 12 * 1970 - 2
DAYS_IN_400_YEARS = 146_097


def days_before_year(year):
    return 365 * year + year // 4 - year // 100 + year // 400


def first_day_of(months):
    year, month = (months + MONTHS_BEFORE_1970) // 12, (months + MONTHS_BEFORE_1970) % 12
    return days_before_year(year) + (153 * month + 2) // 5 - DAYS_BEFORE_1970


def month_of(days):
    era = (days + DAYS_BEFORE_1970) // DAYS_IN_400_YEARS
    day = (days + DAYS_BEFORE_1970) % DAYS_IN_400_YEARS
    year = (day - day // 1460 + day // 36_524 - day // (DAYS_IN_400_YEARS - 1)) // 365
    month = (5 * (day - days_before_year(year)) + 2) // 153
    return 12 * (400 * era + year) + month - MONTHS_BEFORE_1970
