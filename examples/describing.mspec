#' # Looking before testing
#'
#' A first lab: summarise some data, ask what distribution they might come from, and plan a study of your own.
#'
#' ## Summaries
#'
#' The 1988 Demographic and Health Survey of Botswana: 4,361 women. The data are `fertil2` from
#' J. M. Wooldridge's *Introductory Econometrics*, as distributed in the R package `wooldridge` (GPL-3).

data "data/fertility.csv"
let area = factor(urban, labels=["rural", "urban"])

describe age + children + area

#' The mean number of children is above the median, and the trimmed mean is below both. Which statistic in the first
#' table warned you of that? Now compare town and country, among women whose families are nearly complete.

describe children + educ | area, where=age >= 40

#' ## Is it normal?
#'
#' Ages in this survey stop at 15 and at 49, so they cannot be. Which tests notice, in the whole sample and among the
#' women with the most schooling? What does a large p tell you when the sample is small?

normality age
normality age, where=educ >= 17

#' ## Which distribution?
#'
#' Ladislaus von Bortkiewicz counted deaths by horse kick in ten Prussian army corps over twenty years (1898). Rare,
#' independent events should follow a Poisson distribution. Compare the observed and expected counts.

kicks = data """
deaths,years
0,109
1,65
2,22
3,3
4,1
"""
fit deaths, dist=poisson, freq=years

#' Births are not independent accidents. The best of a list is not always good: read the p beside the ranking.

fit children, dist=[poisson, geometric, negbin], data=data

#' ## Planning a study
#'
#' How many people in each of two groups give an 80% chance of finding a small, a medium and a large difference?
#' Halve the effect: what happens to n?

power two_sample, effect=[0.2, 0.5, 0.8], power=0.8

#' And how many must a poll ask, to be within three points 95% of the time?

power proportion, margin=0.03
