# Writes schools.csv and survey.csv, the kept answers of R's survey: Rscript survey.R
# The schools are two samples of California's Academic Performance Index for 2000, as in data(api).
suppressMessages(library(survey))
options(survey.lonely.psu = "adjust")
data(api)
columns <- c("dnum", "stype", "pw", "api00", "ell", "meals", "enroll", "awards")
schools <- rbind(
  cbind(sample = "stratified", apistrat[columns]), cbind(sample = "clustered", apiclus2[columns])
)
schools$pw <- round(schools$pw, 3)
write.csv(schools, "schools.csv", row.names = FALSE, quote = FALSE, na = "")

schools <- transform(schools, won = 1 * (awards == "Yes"), band = dnum %/% 25)
stratified <- subset(schools, sample == "stratified")
clustered <- subset(schools, sample == "clustered")
designs <- list(
  weights = svydesign(~1, weights = ~pw, data = stratified),
  strata = svydesign(~1, strata = ~stype, weights = ~pw, data = stratified),
  clusters = svydesign(~dnum, weights = ~pw, data = clustered),
  nested = svydesign(~dnum, strata = ~stype, weights = ~pw, data = stratified, nest = TRUE),
  lonely = svydesign(~dnum, strata = ~band, weights = ~pw, data = clustered)
)
models <- list(
  gaussian = list(api00 ~ ell + enroll, gaussian()),
  binomial = list(won ~ ell + enroll, quasibinomial()),
  poisson = list(api00 ~ ell + enroll, quasipoisson())
)
answers <- NULL
for (design in names(designs)) for (family in names(models)) for (most in c(100, 45)) {
  domain <- subset(designs[[design]], meals <= most)
  fit <- svyglm(models[[family]][[1]], domain, family = models[[family]][[2]], epsilon = 1e-12)
  answers <- rbind(answers, data.frame(
    design, family, most_meals = most, term = names(coef(fit)), estimate = signif(coef(fit), 8),
    se = signif(as.vector(SE(fit)), 8), df = degf(fit$survey.design)
  ))
}
write.csv(answers, "survey.csv", row.names = FALSE, quote = FALSE)
