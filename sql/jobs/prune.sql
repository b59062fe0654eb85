-- Drops the totals that are older than the parameter `keep`, an interval such as '90 days'.

DELETE FROM clicks_by_hour WHERE hour < (now() AT TIME ZONE 'UTC') - getvariable('keep')::INTERVAL;
